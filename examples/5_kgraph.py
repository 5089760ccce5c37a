"""KGraph: import a serialized graph under a prefix, and keep track of its variables."""

import engine as tf

with tf.Graph().as_default() as original:
    x = tf.placeholder(tf.float32, [None, 2], name="x")
    weights = tf.Variable([[1.0], [2.0]], name="weights")
    offset = tf.Variable([0.5], name="offset", trainable=False)
    y = tf.add(tf.matmul(x, weights), offset, name="y")
    tf.train.MomentumOptimizer(0.1, 0.9).minimize(tf.reduce_sum(y))
serialized = original.as_graph_def().SerializeToString()

# A GraphDef does not say which variables are the layers' and which are the optimizer's.
kgraph = tf.KGraph(serialized, prefix="model")
print(kgraph.variable_names())

node = kgraph.graph.get_operation_by_name
for name, is_trainable in [("model/weights", True), ("model/offset", False)]:
    kgraph.add_layer_variable(node(name), is_trainable)
    kgraph.add_initializer(name, node(f"{name}/Assign"))
kgraph.add_optimizer_variable(node("model/weights/Momentum"))
kgraph.add_optimizer_variable_initializer(node("model/weights/Momentum/Assign"))

# Each group is initialized by itself.
sess = tf.Session(graph=kgraph.graph)
kgraph.initialize_graph_variables(sess)
# > variables
kgraph.initialize_optimizer_variables(sess)
print("y", sess.run("model/y:0", {"model/x:0": [[1.0, 1.0]]}))

# A copy is independent, and keeps the tracking after the first is closed.
copy = kgraph.copy()
kgraph.close()
print("closed", kgraph.is_closed, "trainable", copy.is_variable_trainable("model/weights"))
