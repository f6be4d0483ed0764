"""Everything that talks to the API server: credentials, requests, watches, writes and Leases."""
