"""One module for each library that clients connect with. Each reads how the script would connect, and redirects it."""
