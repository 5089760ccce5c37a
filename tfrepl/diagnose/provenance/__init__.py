"""Where a size, a dtype or a value came from: back through the graph, then the user's Python.

inquiry       follows leads, the strongest first, and ranks the lines that they touch
leads         what is followed (a Want), and what is found (a Suspect)
in_graph      one step back from a tensor; `shape_oracle` asks the op's own shape rule
in_python     one step back from an expression; `in_numpy` knows NumPy's functions
arguments     from a node to the arguments of the user's call that made it
twin          the graph's shapes in the failed run, and what they would be after a change
alternatives  the changes worth asking the twin about: another axis, padding or operand
"""
