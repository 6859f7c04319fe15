"""From audio to emissions, with a Hugging Face CTC model. It needs the extra `models`."""
