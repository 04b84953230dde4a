"""The model seam."""
