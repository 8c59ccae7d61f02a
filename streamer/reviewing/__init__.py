"""What a program for readers needs: a worklist, and each procedure with its reviews, downloads and recording."""
