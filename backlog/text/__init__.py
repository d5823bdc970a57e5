"""Reading and writing text. Nothing here touches the database."""
