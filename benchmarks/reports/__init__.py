"""A study's report: tables, figures and method, as Markdown, HTML and LaTeX."""
