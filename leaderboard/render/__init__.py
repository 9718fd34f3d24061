"""HTML and plots, with no Gradio."""
