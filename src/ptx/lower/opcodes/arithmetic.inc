// Integer, floating-point, logic, comparison, conversion and video instructions.
