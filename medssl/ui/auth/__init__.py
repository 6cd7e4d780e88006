"""Authentication: the middleware, and the plain pages for signing in and out, invitations and passwords."""
