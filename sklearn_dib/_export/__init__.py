"""Models in other languages. Each module needs a library of the ``export`` extra."""
