"""What carries a plan to a host that has neither its file nor its working directory."""
