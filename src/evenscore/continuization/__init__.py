"""Making a discrete score distribution continuous: kernels, bandwidths, ranks and moments."""
