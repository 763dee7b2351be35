"""The courses task: which courses suit a student who has no history yet?"""
