"""Input pipelines made of queues, queue runners and readers."""
