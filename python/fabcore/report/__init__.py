"""Results and plans as people read them: shared tables, the HTML report and notebook displays."""
