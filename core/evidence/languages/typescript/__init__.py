"""TypeScript and JavaScript, with TypeScript's own checker."""
