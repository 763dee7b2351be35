"""Who needs help with this concept?"""
