"""An agent's files: a checkout, its dependencies, and the sandbox that shows them."""
