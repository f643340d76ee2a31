"""The shapes of objects, as the server and the clients know them."""
