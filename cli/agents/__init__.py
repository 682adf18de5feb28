"""What the hook knows of coding agents: their settings, their payloads and their answers."""
