"""`hepclass roc`."""

from hepclass.commands.options import ConfigArgument, StageOptions


def roc(options: StageOptions, config: ConfigArgument) -> None:
    """Compare the models on test events: AUCs, working points and ROC curves.

    \b
    Examples:
      hepclass roc analysis.yaml
      hepclass roc analysis.yaml --model bdt --set validation.signal_efficiencies=0.8
    """
    options.run_stage("roc", config)
