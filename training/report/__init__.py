"""What every evaluation report is made of: tables, pictures and a page."""
