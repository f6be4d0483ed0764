"""The built-in plugins. They load through the `muster.plugins` entry points, like anyone else's."""
