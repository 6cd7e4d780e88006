"""The accuracy of the model, the readers and any column of scores against the outcomes."""
