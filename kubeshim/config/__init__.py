"""What the user chose: the config file and the switches."""
