"""The data helpers of `tf.contrib.learn` and of the tutorials."""
