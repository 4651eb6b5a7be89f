"""`hepclass reweight`."""

from hepclass.commands.options import ConfigArgument, StageOptions


def reweight(options: StageOptions, config: ConfigArgument) -> None:
    """Learn weights that make a simulation match control data, and write them as friend files.

    \b
    Examples:
      hepclass reweight analysis.yaml
      hepclass reweight analysis.yaml --set 'reweight.variables=[pt, eta, nTracks]'
    """
    from hepclass.commands.reweight.plan import planned
    from hepclass.commands.reweight.stage import STAGE

    with options.analysis(config) as analysis:
        options.show(planned(analysis).result(STAGE), STAGE.view)
        options.draw(analysis, [STAGE.name])
