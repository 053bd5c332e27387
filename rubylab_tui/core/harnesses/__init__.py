"""The ways to drive an agent."""
