"""Local stand-ins for the services that stint talks to. They listen on loopback and hold dummy secrets."""
