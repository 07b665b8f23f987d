"""Everything that touches lfx: what is installed, the class loader, the child process and `restore`.

`installation`, `catalog`, `environment`, `answers` and `isolation` run without importing lfx, which takes seconds.
"""
