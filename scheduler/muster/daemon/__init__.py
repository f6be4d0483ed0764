"""`muster run`: joins the API server to the engine and the controllers, and reports on itself."""
