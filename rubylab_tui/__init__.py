"""RubyLab, a terminal workbench for testing and benchmarking LLM agents."""
