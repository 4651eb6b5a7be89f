"""The templates of a binned fit, as the inputs of Combine, cabinetry and TRExFitter."""
