"""Runs cells in a real Jupyter kernel."""

from jupyter_client.manager import start_new_kernel

PATIENCE_SECONDS = 120


def run_cells(cells, folder):
    """The messages that each cell sends for display, in a new kernel."""
    manager, client = start_new_kernel(PATIENCE_SECONDS, kernel_name="python3", cwd=str(folder))
    try:
        outputs = []
        for cell in cells:
            outputs.append([])
            client.execute_interactive(
                cell, output_hook=outputs[-1].append, timeout=PATIENCE_SECONDS
            )
        return outputs
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
