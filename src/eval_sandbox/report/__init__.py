"""Shows a run: terminal, HTML, JUnit, Markdown."""
