"""The modules from which every system is composed."""
