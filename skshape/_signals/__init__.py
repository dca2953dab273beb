"""What is behind `TemplateBank`: drawing its templates, and matching them."""
