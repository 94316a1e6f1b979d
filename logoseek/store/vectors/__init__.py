"""The FAISS indexes that make shortlists. They are derived from the records, and may lag or be lost."""
