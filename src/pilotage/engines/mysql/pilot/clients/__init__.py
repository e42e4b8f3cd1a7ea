"""What a MySQL pilot does to clients' sessions: refusing, gating, draining and admitting them."""
