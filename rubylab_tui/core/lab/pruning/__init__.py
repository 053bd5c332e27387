"""Frees the disk space of old traces, unused files, the trash and workers' caches."""
