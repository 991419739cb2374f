# With no configuration left, only the stored dependencies give the order.
