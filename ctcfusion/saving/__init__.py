"""Decoders in folders, in pyctcdecode's layout.

alphabet.json
language_model/     attrs.json, unigrams.txt and the model; __ctcfusion.json if weights set themselves
language_model_2/   the next of several models
ctcfusion.json      only where there is more to say than pyctcdecode's files can hold
"""
