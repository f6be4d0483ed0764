"""What a queue allows: which gangs it considers, and how much room its capability leaves for them."""
