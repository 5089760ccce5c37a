"""`tfrepl fix`: search for an edit that repairs a failing program, and prove it by trials.

survey        the first trial: how the program fails, and what is worth trying
scene         what is known at the failure; `slicing` finds the lines that led there
mistakes/     the ways in which people err, each as the edits that undo it
candidates    puts those edits in order, by what the rest of the program says
observation   a trial of one edit: does it get past the failure, and does it still train?
search        runs the trials within the budget, and chooses
"""
