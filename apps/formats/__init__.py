"""Reading and checking sequences, for the apps that take them."""
