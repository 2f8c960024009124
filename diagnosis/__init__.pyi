from .card import Card as Card
from .predictor import Predictor as Predictor
