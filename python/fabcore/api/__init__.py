"""The functions that users call, a module per command. All only delegate."""
