"""What a run writes: its log, its pictures, and the reports made from them."""
