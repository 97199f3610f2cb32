"""The learners of estimates. A new one needs a `fit`, and a case in `catalogue.candidates`."""
