# Nothing at all, on a backend with no state yet.
