"""The Gradio app. These are the only modules that import Gradio."""
