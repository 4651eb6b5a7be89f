"""Expressions in the syntax of `TTree::Draw`, parsed into functions of columns."""
