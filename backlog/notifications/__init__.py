"""Telling people, through the channels that an admin sets up."""
