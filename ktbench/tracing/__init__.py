"""Will this learner get the next question right?"""
