"""A later batch of rows: does the audit still speak for it?"""
