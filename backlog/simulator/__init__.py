"""Loopback servers that speak the agents' wire protocols, for the demo and the tests.

They share no schema with the clients, so that they can catch the clients' mistakes.
"""
