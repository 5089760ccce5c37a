"""What is built from builders.

Models    layers/, rnn/, slim/, scoring/, distributions, scale_distributions, warping
Training  training/, monitoring/, summaries, kgraph, variable_survey
Input     pipelines/, datasets/, parsing, lookup, learn/
Saving    saver, stored_variables, checkpoint_utils, meta_graph, meta_export, saved_model_*,
          signatures, graph_util, freezing, export_tools
Opening   loading/, importing
Scripts   scripting/
"""
